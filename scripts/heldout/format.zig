//! Parses and formats generated Zig with the standard library's own front end.
const std = @import("std");

const sample =
    \\const Shape = union(enum) { dot, box: struct { w: u32 = 1, h: u32, }, };
    \\/// Sums areas.
    \\pub fn total(comptime T: type, shapes: []const Shape) !T {
    \\var sum: T = 0; errdefer log("lost {d}", .{sum});
    \\for (shapes, 0..) |shape, i| { sum += switch (shape) { .dot => 0, .box => |b| b.w*b.h+i, };
    \\if (sum>limit) return error.Large else continue; } // done
    \\while (try next()) |it| : (sum -%= 1) { _ = it.*[0..2] orelse &[_]u8{1,2,3,}; }
    \\return sum; }
    \\
;

pub fn main() !void {
    const allocator = std.heap.wasm_allocator;
    var checksum = std.hash.Wyhash.init(0);
    for (0..15000) |n| {
        const source = try std.fmt.allocPrintSentinel(allocator, "const limit={d};\n{s}", .{ n, sample }, 0);
        defer allocator.free(source);
        var tree = try std.zig.Ast.parse(allocator, source, .zig);
        defer tree.deinit(allocator);
        const formatted = try tree.renderAlloc(allocator);
        defer allocator.free(formatted);
        checksum.update(formatted);
    }
    var line: [32]u8 = undefined;
    try std.fs.File.stdout().writeAll(try std.fmt.bufPrint(&line, "checksum {x}\n", .{checksum.final()}));
}
