description: A head on frozen DINOv2-small from each PACS source; for a CPU
dataset: pacs
data: {size: 224}
experiments:
  - sources: each
    rows: [{method: shapemix-head, backbone: dinov2-small}]
