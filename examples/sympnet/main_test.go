package main

func Example() {
	main()
	// Output: below a thousandth of the identity map's loss: true
}
