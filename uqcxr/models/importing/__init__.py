"""Making members from models that other libraries trained."""
