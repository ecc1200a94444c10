"""Cases as tables, PDF and DICOM."""
