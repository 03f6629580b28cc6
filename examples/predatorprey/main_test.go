package main

func Example() {
	main()
	// Output:
	// rate 0: 1.1, truly 1.1
	// rate 1: 0.9, truly 0.9
	// rate 2: 0.8, truly 0.8
	// rate 3: 1.2, truly 1.2
	// each with a deviation of at most 0.02
}
