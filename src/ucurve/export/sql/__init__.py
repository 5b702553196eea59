"""A model as one SQL query, built as SQLGlot's trees so that it quotes every name and label."""
