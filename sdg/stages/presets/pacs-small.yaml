description: Both papers and ShapeMix on PACS at 128 px with short schedules; for a CPU
dataset: pacs
data: {size: 128}
experiments:
  - sources: each
    settings: {backbone: resnet18, batch_size: 32, lr: 0.004, schedule: cosine}
    search: {steps: 150}
    rows:
      - {method: erm, steps: 500}
      - {method: stydesty, steps: 60}
  - sources: each
    rows: [{method: shapemix, backbone: resnet18, batch_size: 32, steps: 700, validations: 1}]
  - sources: leave-one-out
    settings: {config: domainbed, backbone: resnet18, steps: 600, batch_size: 24, validations: 3, schedule: cosine}
    translators: {size: 96, width: 16, blocks: 3, steps: 2000, batch_size: 2, validations: 4}
    rows: [{method: erm}, {method: cyclemix}]
