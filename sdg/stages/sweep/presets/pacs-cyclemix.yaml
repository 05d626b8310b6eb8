description: "CycleMix, Table 1: leave-one-domain-out with ResNet-50 and every baseline; for a GPU"
dataset: pacs
data: {size: 224}
seeds: [0, 1, 2]
experiments:
  - sources: leave-one-out
    settings: {config: domainbed}
    rows:
      - {method: erm}
      - {method: cutout}
      - {method: cutmix}
      - {method: sagnet}
      - {method: mixup}
      - {method: cyclemix}
      - {method: cyclemix, translator: stargan}
