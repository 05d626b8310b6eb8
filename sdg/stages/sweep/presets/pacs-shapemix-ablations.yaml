description: ShapeMix from photo at 96 px, without each ingredient in turn; for a CPU
dataset: pacs
data: {size: 96}
experiments:
  - sources: [photo]
    settings: {method: shapemix, backbone: resnet18, batch_size: 32, steps: 150, validations: 1}
    rows:
      - {}
      - {lines: 0}
      - {flats: 0}
      - {stylized: 0}
      - {retouched: 0}
      - {cut_out: 0}
      - {anchor: 0}
      - {collages: 0}
      - {head_start: false}
      - {rewind: 0}
      - {refit: false}
