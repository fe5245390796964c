"""Elements, adducts and molecules in their standard form."""
