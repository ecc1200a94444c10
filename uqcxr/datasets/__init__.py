"""Tables, labels, predictions and folders of labelled films."""
