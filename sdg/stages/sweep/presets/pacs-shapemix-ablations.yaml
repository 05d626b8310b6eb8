description: ShapeMix from art and from sketch at 96 px, without each part in turn; for a CPU
dataset: pacs
data: {size: 96}
experiments:
  - sources: [art_painting, sketch]
    settings: {method: shapemix, backbone: resnet18, batch_size: 32, steps: 120, validations: 1}
    rows:
      - {}
      - {names: false}
      - {survey: false}  # on PACS it only adds the destylizer
      - {doodles: 0}
      - {rewind: 0}
      - {lines: 0}
      - {flats: 0}
      - {stylized: 0}
      - {retouched: 0}
      - {textured: 0}
      - {cut_out: 0}
