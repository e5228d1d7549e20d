"""What is kept on disk: result folders, their CONFIGs, and a study's ledger."""
