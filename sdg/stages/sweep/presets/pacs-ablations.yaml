description: "StyDeSty, Table 3: the nine ablations, from photo; for a GPU"
dataset: pacs
data: {size: 224}
seeds: [0, 1, 2]
experiments:
  - sources: [photo]
    settings: {method: stydesty}
    rows:
      - {}
      - {stylizer: none}
      - {stylizer: autoaugment}
      - {stylizer: dcgan}
      - {destylizer: none}
      - {destylizer: style-transfer}
      - {alpha: 0}
      - {perceptual: 0}
      - {end_to_end: true}
      - {adversarial: false}
