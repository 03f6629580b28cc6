@testset "a problem keeps its own data, unless it is told not to" begin
    x = Float32[1 1]
    own, shared = (NoGrad.Problem(LINE, x, [0 0]; copy) for copy in (true, false))
    x .= 3
    @test own([1, 0]; batch=[1]) == 1
    @test shared([1, 0]; batch=[1]) == 9
end
