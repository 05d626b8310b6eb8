"""`export`: a model as one ONNX file, checked against the model itself."""
