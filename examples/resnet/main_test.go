package main

func Example() {
	*side, *images = 32, 2
	main()
	// Output: 25557032 parameters, loss 6.9078
}
