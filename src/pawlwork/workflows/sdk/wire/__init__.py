"""What an SDK must send and give back, and the means to watch it do so."""
