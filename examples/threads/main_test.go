package main

func Example() {
	main()
	// Output: the best of 64 climbers has the loss 0.00
}
