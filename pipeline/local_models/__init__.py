"""What the models that run on this machine share: their files, and their ONNX graphs."""
