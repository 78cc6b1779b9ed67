! Every way to complete a request, ordinary and persistent, in one of the Fortran bindings. Strings,
! statuses and handles must all pass through unharmed, and nothing may look leaked.
#ifdef F08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define ERR
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define ERR , ierr
#endif
program forms
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#if !defined(F08) && !defined(MODULE)
  include 'mpif.h'
#endif
  HANDLE(MPI_Request) :: pair(2)
  HANDLE(MPI_Comm) :: comm
  HANDLE(MPI_Datatype) :: triple
  HANDLE(MPI_File) :: file
  STATUS(status)
  integer :: ierr, form, level, sent(6), got(6)
  logical :: exists

  sent = 7
  call MPI_Init_thread(MPI_THREAD_FUNNELED, level, ierr)
  call MPI_Comm_dup(MPI_COMM_SELF, comm ERR)
  call MPI_Type_contiguous(3, MPI_INTEGER, triple ERR)
  call MPI_Type_commit(triple ERR)
  do form = 1, 8
    call MPI_Irecv(got, 1, triple, 0, 0, comm, pair(1) ERR)
    call MPI_Isend(sent, 1, triple, 0, 0, comm, pair(2) ERR)
    call complete(form)
    call MPI_Recv_init(got, 1, triple, 0, 0, comm, pair(1) ERR)
    call MPI_Send_init(sent, 1, triple, 0, 0, comm, pair(2) ERR)
    call MPI_Startall(2, pair ERR)
    call complete(form)
    call MPI_Start(pair(1) ERR)
    call MPI_Start(pair(2) ERR)
    call MPI_Waitall(2, pair, MPI_STATUSES_IGNORE ERR)
    call MPI_Request_free(pair(1) ERR)
    call MPI_Request_free(pair(2) ERR)
  end do

  call MPI_Isend(sent, 1, triple, 0, 0, comm, pair(1) ERR)
  call MPI_Isend(sent, 1, triple, 0, 0, comm, pair(2) ERR)
  call MPI_Recv(got, 2, triple, 0, 0, comm, status ERR)
  call MPI_Recv(got, 2, triple, 0, 0, comm, MPI_STATUS_IGNORE ERR)
  call MPI_Waitall(2, pair, MPI_STATUSES_IGNORE ERR)
  call MPI_Allreduce(MPI_IN_PLACE, got, 3, MPI_INTEGER, MPI_SUM, comm ERR)
  if (any(got(1:3) /= 7)) stop 1

  call MPI_File_open(comm, 'forms.dat', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file ERR)
  call MPI_File_write(file, sent, 2, triple, status ERR)
  call MPI_File_close(file ERR)
  inquire (file='forms.dat', exist=exists)
  if (.not. exists) stop 2
  call MPI_Type_free(triple ERR)
  call MPI_Comm_free(comm ERR)
  call MPI_Finalize(ierr)

contains

  subroutine complete(form)
    integer, intent(in) :: form
    integer :: index, done, indices(2)
    logical :: flag

    done = 0
    do while (done < 2)
      flag = .true.
      index = 1
      select case (form)
      case (1)
        call MPI_Wait(pair(done + 1), status ERR)
      case (2)
        call MPI_Test(pair(done + 1), flag, status ERR)
      case (3)
        call MPI_Waitany(2, pair, indices(1), status ERR)
      case (4)
        call MPI_Testany(2, pair, indices(1), flag, status ERR)
      case (5)
        call MPI_Waitsome(2, pair, index, indices, MPI_STATUSES_IGNORE ERR)
      case (6)
        call MPI_Testsome(2, pair, index, indices, MPI_STATUSES_IGNORE ERR)
      case (7)
        call MPI_Waitall(2, pair, MPI_STATUSES_IGNORE ERR)
        index = 2
      case (8)
        call MPI_Testall(2, pair, flag, MPI_STATUSES_IGNORE ERR)
        index = 2
      end select
      if (flag) done = done + index
    end do
  end subroutine
end program
