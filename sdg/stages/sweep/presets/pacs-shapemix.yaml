description: ShapeMix on PACS at full size, from each source and leaving one out; for a GPU
dataset: pacs
data: {size: 224}
seeds: [0, 1, 2]
experiments:
  - sources: each
    rows:
      - {method: shapemix, backbone: resnet18}
      - {method: shapemix, backbone: resnet18, names: false}
      - {method: shapemix-head, backbone: dinov2-small}
  - sources: leave-one-out
    settings: {method: shapemix, backbone: resnet50, lr: 0.00005}
    rows: [{}, {translations: 0.25}]
