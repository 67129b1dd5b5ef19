module silences.example/silences

go 1.24
