module vectors.example/vectors

go 1.21
