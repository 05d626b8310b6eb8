description: PACS at 128 px with short schedules; for a CPU
dataset: pacs
data: {size: 128}
experiments:
  - sources: each
    settings: {backbone: resnet18, batch_size: 32, lr: 0.004, schedule: cosine}
    search: {steps: 150}
    rows:
      - {method: erm, steps: 500}
      - {method: stydesty, steps: 60}
