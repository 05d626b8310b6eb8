description: "Both papers on PACS at their settings: StyDeSty and CycleMix beside ERM; for a GPU"
smaller: pacs-small
dataset: pacs
data: {size: 224}
seeds: [0, 1, 2]
experiments:
  # StyDeSty, Table 2. The defaults are the paper's: 2,000 steps of 64.
  - sources: each
    settings: {backbone: resnet18}
    rows: [{method: probe}, {method: erm}, {method: stydesty}]
  # CycleMix, Table 1.
  - sources: leave-one-out
    settings: {config: domainbed}
    rows: [{method: erm}, {method: cyclemix}]
