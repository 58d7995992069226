# make run CC="tdlc cc" [BOARD=m0|m3|m4f|rv32] [OPT=-Oz] [LINKER=lld|gnu]
ifeq ($(origin CC),default)
CC = clang
endif
BOARD ?= m3
OPT ?= -Oz
LINKER ?= lld
BUILD ?= build/$(BOARD)$(OPT)

CPU_m0 = -mcpu=cortex-m0 -mfloat-abi=soft
CPU_m3 = -mcpu=cortex-m3 -mfloat-abi=soft
CPU_m4f = -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16
CPU_rv32 = -march=rv32imac -mabi=ilp32
MACHINE_m0 = microbit
MACHINE_m3 = mps2-an385
MACHINE_m4f = mps2-an386
CPU = $(or $(CPU_$(BOARD)),$(error BOARD must be m0, m3, m4f or rv32))

ifeq ($(BOARD),rv32)
FOLDER = riscv
TRIPLE = riscv32-none-elf
GNU = riscv64-unknown-elf
QEMU = qemu-system-riscv32 -M virt -bios none -serial stdio
else
FOLDER = cortex-m
TRIPLE = arm-none-eabi
GNU = arm-none-eabi
QEMU = qemu-system-arm -M $(MACHINE_$(BOARD)) -chardev stdio,id=console -semihosting-config enable=on,chardev=console
endif

WARNINGS = -Wall -Wno-atomic-alignment -Wno-arm-interrupt-vfp-clobber
CFLAGS = --target=$(TRIPLE) $(CPU) $(OPT) $(WARNINGS) -g -ffreestanding -ffunction-sections -fdata-sections
USE_lld = -fuse-ld=lld
USE_gnu = --ld-path=$(GNU)-ld
LIBGCC = $(shell $(GNU)-gcc $(CPU) -print-libgcc-file-name)
OBJECTS = $(patsubst $(FOLDER)/%.c,$(BUILD)/%.o,$(wildcard $(FOLDER)/*.c))
IMAGE = $(BUILD)/firmware-$(LINKER).elf

$(IMAGE): $(OBJECTS) $(FOLDER)/link.ld
	$(CC) --target=$(TRIPLE) $(CPU) $(USE_$(LINKER)) -nostdlib -Wl,--gc-sections -T $(FOLDER)/link.ld $(OBJECTS) $(LIBGCC) -o $@

$(BUILD)/%.o: $(FOLDER)/%.c
	@mkdir -p $(BUILD)
	$(CC) $(CFLAGS) -MD -c $< -o $@

run: $(IMAGE)
	$(QEMU) -display none -monitor none -kernel $<

.PHONY: run
-include $(OBJECTS:.o=.d)
