# What the scripts here share: the flags of each core, and the compiler.
#
# TDLC names the program (target/release/tdlc), and CC=clang-22 builds with clang alone, to compare. All that is fetched
# or built goes in target/sdk, or in SDK_WORK.
root=$(cd "$(dirname "$0")/../.." && pwd)
here=$root/snapshots/sdk
# Absolute, since the scripts change folders.
work=$(realpath -m "${SDK_WORK:-$root/target/sdk}")
tdlc=$(realpath -m "${TDLC:-$root/target/release/tdlc}")
mkdir -p "$work"

# Sets `gnu`, `triple`, `flags`, `emulator` and the script for its `memory`; and `cc`, `libgcc`, and the folder `build` for this SDK.
choose() {
  memory=zero gnu=arm-none-eabi emulator='qemu-system-arm -M'
  case $2 in
    m0) triple=thumbv6m-none-eabi flags='-mcpu=cortex-m0 -mthumb' emulator="$emulator mps2-an385" ;;
    m4f) triple=thumbv7em-none-eabi flags='-mcpu=cortex-m4 -mthumb -mfloat-abi=hard' emulator="$emulator mps2-an386" ;;
    m33 | secure)
      triple=thumbv8m.main-none-eabi flags='-mcpu=cortex-m33 -mthumb -mfloat-abi=hard' emulator="$emulator mps2-an505" memory=secure
      ;;
    m55)
      triple=thumbv8.1m.main-none-eabi flags='-mcpu=cortex-m55 -mthumb -mfloat-abi=hard' emulator="$emulator mps3-an547" memory=secure
      ;;
    rv32)
      gnu=riscv64-unknown-elf triple=riscv32-unknown-elf flags='-march=rv32imac -mabi=ilp32'
      emulator='qemu-system-riscv32 -M virt -bios none' memory=virt
      ;;
    a64) gnu=aarch64-linux-gnu triple=aarch64-none-elf flags=-mno-outline-atomics ;;
    *) echo "no such core: $2" >&2; exit 1 ;;
  esac
  libgcc=$($gnu-gcc $flags -print-libgcc-file-name)
  build=$work/$1-$2${CC:+-clang}
  mkdir -p "$build"
  # One word, wherever the project lies.
  cc=${CC:-$build/tdlc-cc}
  [ -n "${CC:-}" ] || ln -sf "$tdlc" "$cc"
}
export TDLC_CLANG=clang-22

# Boots an image, which must exit with 0.
boot() { timeout 60 $emulator -nographic -semihosting -kernel "$1" </dev/null; }
