description: Both papers on PACS at 128 px with short schedules; for a CPU
dataset: pacs
data: {size: 128}
experiments:
  - sources: each
    seeds: [0, 1, 2]
    # A run this short loses more than it gains by replacing batch norm's pretrained statistics.
    settings: {backbone: resnet18, batch_size: 32, lr: 0.002, schedule: cosine, freeze_norms: true, validations: 1}
    search: {batch_size: 16, lr: 0.003, freeze_norms: false}  # as `nas-search` has them
    rows:
      - {method: probe}  # the backbone as it was pretrained
      - {method: erm, steps: 300}
      - {method: stydesty, steps: 60}  # each step is twelve updates
  - sources: leave-one-out
    settings: {config: domainbed, backbone: resnet18, steps: 400, batch_size: 24, validations: 3, schedule: cosine}
    translators: {size: 96, width: 16, blocks: 3, steps: 2000, batch_size: 2, validations: 4}
    rows: [{method: erm}, {method: cyclemix}]
