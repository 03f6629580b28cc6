package main

// The loss is that of package naive's forward pass in float64.
func Example() {
	main()
	// Output: loss 0.7543 on 8 MB of bytes
}
