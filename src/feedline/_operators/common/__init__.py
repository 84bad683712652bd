"""What several families of operators share. No operator is declared here."""
