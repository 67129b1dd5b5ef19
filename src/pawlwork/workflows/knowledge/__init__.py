"""Where a language model meets the knowledge base: answering from it, enriching it, and setting it up."""
