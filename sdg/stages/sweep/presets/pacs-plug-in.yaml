description: "StyDeSty, Table 5: other methods with and without destylization at the searched cut; for a GPU"
dataset: pacs
data: {size: 224}
seeds: [0, 1, 2]
experiments:
  - sources: each
    rows: [{method: stydesty}]
  - sources: each
    rows: [{}, {search: auto}]
    grid: {method: [cirl, meta-causal, prorandconv]}
