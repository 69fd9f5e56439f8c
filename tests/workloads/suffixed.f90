! An OpenMP region in a module's procedure, whose symbol is not its name.
module grid
contains
  subroutine relax(cells)
    real :: cells(1000)
    !$omp parallel do ! loop
    do i = 1, 1000
      cells(i) = sqrt(cells(i))
    end do
  end subroutine
end module

program suffixed
  use grid
  real :: cells(1000) = 2
  call relax(cells)
  print *, cells(1)
end
