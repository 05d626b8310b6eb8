description: "StyDeSty, Table 8: AlexNet, whose weights you give with --set weights=FILE; for a GPU"
dataset: pacs
data: {size: 224}
seeds: [0, 1, 2]
experiments:
  - sources: each
    settings: {backbone: alexnet}
    grid: {method: [erm, jigen, rsc, mmld, ada, me-ada, mixstyle, l2d, stydesty]}
