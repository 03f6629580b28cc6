package main

func Example() {
	main()
	// Output: loss 0.6931 on 8 MB of bytes
}
