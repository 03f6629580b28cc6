package main

func Example() {
	main()
	// Output: the weights of the 2304 diagonals add up to 231.00, and should to 231
}
