"""The elastic net: a path of penalised fits. Start reading at `path.py`."""
