description: ShapeMix from each PACS source at 128 px; for a CPU
dataset: pacs
data: {size: 128}
experiments:
  - sources: each
    rows: [{method: shapemix, backbone: resnet18, batch_size: 32, steps: 700, validations: 1}]
