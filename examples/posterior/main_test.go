package main

func Example() {
	main()
	// Output:
	// sampled slope 1.6 ± 0.34
	// exact slope   1.6 ± 0.34
}
