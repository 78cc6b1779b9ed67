program units
  implicit none
  real(8) :: field(100000) = 1
  integer :: i
  open(10, file='raw', form='unformatted', access='stream')
  do i = 1, 5
    write(10) field  ! first
    write(10) field  ! second
  end do
  close(10)
  open(11, file='formatted')
  write(11, '(f19.3)') field  ! formatted
  close(11)
end program
