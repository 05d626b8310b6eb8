description: ShapeMix on PACS at 128 px, from each source and leaving one out; for a CPU
dataset: pacs
data: {size: 128}
experiments:
  - sources: each
    seeds: [0, 1, 2]
    settings: &short {method: shapemix, backbone: resnet18, batch_size: 32, steps: 700, validations: 1}
    rows: [{}, {names: false}]
  - sources: leave-one-out
    settings: *short
    rows: [{}]
