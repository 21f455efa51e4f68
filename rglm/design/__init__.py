"""The model matrix as blocks of dense columns and factor codes, and sums over those blocks."""
