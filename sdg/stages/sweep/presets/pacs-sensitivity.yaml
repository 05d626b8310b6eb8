description: "StyDeSty, Figure 5: the loss weights and the number of stylizer blocks, from photo; for a GPU"
dataset: pacs
data: {size: 224}
experiments:
  - sources: [photo]
    settings: {method: stydesty}
    rows:
      - {}
      - {alpha: 0.01}
      - {alpha: 1}
      - {perceptual: 0.1}
      - {perceptual: 10}
      - {beta: 0.1}
      - {beta: 10}
      - {local_kernels: [5], wide_kernels: []}
      - {local_kernels: [5, 9]}
      - {local_kernels: [3, 5, 7, 9, 13, 17]}
