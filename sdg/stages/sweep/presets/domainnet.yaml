description: "StyDeSty, Table 11: DomainNet from real photographs, streamed from disk; for a GPU"
dataset: domainnet
experiments:
  - sources: [real]
    rows:
      - {method: erm, steps: 60000}
      - {method: l2d, steps: 60000}
      - {method: stydesty, steps: 10000}
