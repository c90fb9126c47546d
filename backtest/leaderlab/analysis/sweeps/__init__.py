"""What there is to say of very many settings: of each, of the best, and of choosing among them as time goes."""
