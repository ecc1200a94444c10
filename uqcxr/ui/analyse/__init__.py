"""The Analyse page: films that one browser brought, held in memory only."""
