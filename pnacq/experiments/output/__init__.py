"""What results share: JSON, tables, figures, progress bars and the result folder."""
