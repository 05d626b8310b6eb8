description: "Frozen SigLIP from each PACS source: names alone, a head alone, both, and the default; for a CPU"
dataset: pacs
data: {size: 224}
experiments:
  - sources: each
    settings: {backbone: siglip-b16}
    rows:
      - {method: zero-shot}
      - {method: probe, trust: 0}
      - {method: probe}
      - {method: probe, views: all}  # what `sdg train` does
