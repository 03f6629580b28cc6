package main

func Example() {
	main()
	// Output: the pole stays up for 500 of 500 steps
}
