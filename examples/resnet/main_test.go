package main

// The loss is that of package naive's forward pass in float64.
func Example() {
	*side, *images = 32, 2
	main()
	// Output: 25557032 parameters, loss 340.6
}
