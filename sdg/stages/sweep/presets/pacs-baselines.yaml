description: "StyDeSty, Table 2: single-source PACS with ResNet-18 and every baseline; for a GPU"
dataset: pacs
data: {size: 224}
seeds: [0, 1, 2]
experiments:
  - sources: each
    grid: {method: [erm, jigen, rsc, mmld, ada, me-ada, mixstyle, l2d, stydesty]}
