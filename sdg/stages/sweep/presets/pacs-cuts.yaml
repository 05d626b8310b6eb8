description: "StyDeSty, Figures 6 and 10: every cut of ResNet-18 beside the searched one; for a GPU"
dataset: pacs
data: {size: 224}
experiments:
  - sources: each
    settings: {method: stydesty}
    rows: [{}, {cut: layer1}, {cut: layer2}, {cut: layer3}]
