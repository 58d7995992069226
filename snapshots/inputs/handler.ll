; A handler that calls saves the float status only on a CPU that has one: to read it on another would trap.
;> targets: rv32, rv64
;> lacks [rv32]: csr
;> has [rv64]: csr

declare void @work()

define void @tick() nounwind "interrupt"="machine" {
  call void @work()
  ret void
}
