description: "StyDeSty, Table 4: three domains mixed as one source, with ResNet-18; for a GPU"
dataset: pacs
data: {size: 224}
seeds: [0, 1, 2]
experiments:
  - sources: leave-one-out
    settings: {balance: none}
    grid: {method: [erm, jigen, rsc, mmld, ada, me-ada, mixstyle, l2d, stydesty]}
