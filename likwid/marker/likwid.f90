! The Marker API for Fortran; likwid-marker.h describes the calls. A tag's trailing blanks are dropped.
!
! likwid.mod serves only the compiler that made it. For another, compile this file and link -llikwid.
module likwid
  implicit none

  interface
    subroutine likwid_markerInit()
    end subroutine

    subroutine likwid_markerThreadInit()
    end subroutine

    subroutine likwid_markerNextGroup()
    end subroutine

    subroutine likwid_markerClose()
    end subroutine

    subroutine likwid_markerRegisterRegion(regionTag)
      character(*), intent(in) :: regionTag
    end subroutine

    subroutine likwid_markerStartRegion(regionTag)
      character(*), intent(in) :: regionTag
    end subroutine

    subroutine likwid_markerStopRegion(regionTag)
      character(*), intent(in) :: regionTag
    end subroutine

    subroutine likwid_markerResetRegion(regionTag)
      character(*), intent(in) :: regionTag
    end subroutine

    subroutine likwid_markerWriteFile(markerfile)
      character(*), intent(in) :: markerfile
    end subroutine

    ! nr_events is the room in events, and then the number stored.
    subroutine likwid_markerGetRegion(regionTag, nr_events, events, time, count)
      character(*), intent(in) :: regionTag
      integer :: nr_events
      double precision :: events(*)
      double precision :: time
      integer :: count
    end subroutine

    ! The same for GPUs.
    subroutine likwid_NvMarkerInit()
    end subroutine

    subroutine likwid_NvMarkerNextGroup()
    end subroutine

    subroutine likwid_NvMarkerClose()
    end subroutine

    subroutine likwid_NvMarkerRegisterRegion(regionTag)
      character(*), intent(in) :: regionTag
    end subroutine

    subroutine likwid_NvMarkerStartRegion(regionTag)
      character(*), intent(in) :: regionTag
    end subroutine

    subroutine likwid_NvMarkerStopRegion(regionTag)
      character(*), intent(in) :: regionTag
    end subroutine

    subroutine likwid_NvMarkerResetRegion(regionTag)
      character(*), intent(in) :: regionTag
    end subroutine

    subroutine likwid_NvMarkerWriteFile(markerfile)
      character(*), intent(in) :: markerfile
    end subroutine

    subroutine likwid_NvMarkerGetRegion(regionTag, nr_gpus, nr_events, events, time, count)
      character(*), intent(in) :: regionTag
      integer :: nr_gpus, nr_events
      double precision :: events(nr_events, *)
      double precision :: time
      integer :: count
    end subroutine
  end interface
end module
