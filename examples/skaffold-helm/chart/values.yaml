image: hello
