"""DICOM in and out over the network, and the service that a department leaves running."""
